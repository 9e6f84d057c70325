"""K-Team's serial protocol, which the Khepera I to IV, the Koala and the e-puck speak."""
