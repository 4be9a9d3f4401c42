"""Files and folders on Google Drive."""
