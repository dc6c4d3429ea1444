module entry

go 1.21
