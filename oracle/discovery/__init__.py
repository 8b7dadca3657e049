"""Find the specs of the catalogue and of a project, and load them from their source."""
