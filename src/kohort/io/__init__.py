"""Reading and writing files: tables, images and models."""
