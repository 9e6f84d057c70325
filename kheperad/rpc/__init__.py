"""The control protocol, for both ends of the socket."""
