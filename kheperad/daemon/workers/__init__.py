"""The processes that run controllers."""
