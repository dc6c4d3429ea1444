"""Answers questions about a bicycle shop from the pages of its handbook."""
