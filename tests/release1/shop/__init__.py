"""A project written against release 1's manual. It uses no private name."""
