module datereader

go 1.21
