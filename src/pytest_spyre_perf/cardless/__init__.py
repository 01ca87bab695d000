"""This package runs torch-spyre's compiler with no card, over a substitute for its C++ module."""
