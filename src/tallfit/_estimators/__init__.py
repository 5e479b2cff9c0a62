"""What turns States into Estimates."""
