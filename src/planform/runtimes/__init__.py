"""What runs a model's graphs: OpenVINO on a CPU, and PyTorch on a GPU or in training."""
