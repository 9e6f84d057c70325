"""Arena, body and sensors, shared by the virtual robot and the batch simulator."""
