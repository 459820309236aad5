"""The pack trainer: many trials of one shape as one program."""
