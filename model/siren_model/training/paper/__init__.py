"""SiReN as published."""
