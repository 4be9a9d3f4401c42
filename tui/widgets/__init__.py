"""The tables and panes that pages and dialogs are made of."""
