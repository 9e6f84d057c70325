"""What a controller's score is worth: beside simpler controllers, and with parts of it silenced."""
