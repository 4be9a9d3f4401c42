"""Unix accounts, POSIX ACLs, and who can in fact read a file."""
