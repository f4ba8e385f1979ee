app_workers: 2
