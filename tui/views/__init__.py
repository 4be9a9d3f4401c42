"""Results as rich renderables. Every string is shown as it is, and never read as markup."""
