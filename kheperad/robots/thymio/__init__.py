"""The Thymio II, over the Aseba protocol."""
