# Your own labelled files: data.train=FILE, and optionally data.dev and data.test
name: files
