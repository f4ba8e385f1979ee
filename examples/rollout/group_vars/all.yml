app_dir: /srv/app/{{ inventory_hostname }}
