"""What users type and read: figures, patterns and errors, and what must stay out of them."""
