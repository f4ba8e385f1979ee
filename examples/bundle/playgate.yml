# playgate bundle -C app -o ../app.tar.gz && playgate apply
version: 1
inventory: inventory.ini

playbooks:
  app:
    path: site.yml # within the bundle
    converge: true
    bundle: {path: app.tar.gz}
    # Or, once a release job has published it:
    # bundle:
    #   url: https://packages.example.com/app/1.4.0.tar.gz
    #   sha256: <what `playgate bundle` printed>
    #   token: {env: PACKAGES_TOKEN}
