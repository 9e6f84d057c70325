"""Recordings: MCAP files of frames, their export, and their replay."""
