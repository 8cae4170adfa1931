"""What stands in for a Docker engine and for a Kubernetes cluster."""
