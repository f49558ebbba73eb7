"""Tables as people save them, one kind of file each."""
