"""What the system tests share: real processes on free ports, and ways to talk to them."""
