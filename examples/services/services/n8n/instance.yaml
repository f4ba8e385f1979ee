machines: [n8n-1, n8n-2]
port: 2201
