"""Random sessions, and the rules for comparing what fanbus and Redis answer to them."""
