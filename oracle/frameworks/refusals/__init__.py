"""What `torch.export` refuses in a module's source, and the edits that mend it."""
