"""Random views of the training pictures, and pictures made from them."""
