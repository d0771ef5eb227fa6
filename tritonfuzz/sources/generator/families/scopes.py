"""What names mean across blocks, and how often and in which order expressions are evaluated."""
