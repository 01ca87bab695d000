"""What a call does: its ops with their FLOPs and bytes, and its Python, each by line."""
