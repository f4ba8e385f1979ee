machines: [wiki-1]
port: 2202
