"""Other programs' files, translated into our format. `loading` chooses the reader."""
