"""What a project's maintainers can use: a failing test in their own form, and an issue text."""
