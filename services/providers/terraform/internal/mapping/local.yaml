# The built-in mapping of hashicorp/local. Its create overwrites any existing file, and it has no import.
plugin: local
types:
  local_file:
    lookup: {dataSource: local_file, names: [filename], noImport: true, notFound: &gone ': no such file or directory\s*$'}
  local_sensitive_file:
    lookup: {dataSource: local_sensitive_file, names: [filename], noImport: true, notFound: *gone}
