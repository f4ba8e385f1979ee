# Each way in which a Python that stays could differ from a new one.
- hosts: one
  gather_subset: ["!all", "!min", user]
  tasks:
    - {name: twice, who: {}, loop: [1, 2]}
    - {name: environment, who: {}, environment: {OWN: "a 'b'\n$c é"}}
    - {name: environment that Python starts with, who: {}, environment: {TZ: ABC-2, LANG: C}}
    - {name: a secret, ping: {}, environment: {PYPI_LOGIN: hush}}
    - {name: is on no command line afterwards, command: "pgrep -cf LOGIN=hus[h]", check_mode: false, failed_when: false}
    - {name: unprivileged, who: {}, become_user: app}
    - {name: password, who: {}, vars: {ansible_user: typist, ansible_become_password: pw-typist}}
    - {name: su, ping: {}, vars: {ansible_become_method: su, ansible_become_password: pw-root}}
    - {name: delegated, who: {}, delegate_to: behind}
    - {name: collection, shop.tools.check: {}}
    - {name: binary, cat: {said: hello}, no_log: true}
    - {name: crash, who: {act: crash}, ignore_errors: true}
    - {name: respawn, who: {act: respawn}}
    - {name: unclosed file, who: {act: forget, path: "{{ fleet_state }}/unclosed"}}
    - name: a script for Python
      who: {}
      vars: {ansible_python_interpreter: "{{ fleet_state }}/../python"}
    - {name: no Python, ping: {}, vars: {ansible_python_interpreter: /absent/python}, ignore_errors: true}

    - {name: template, template: {src: greeting.j2, dest: "{{ fleet_state }}/greeting", mode: "640"}}
    - {name: large file, copy: {content: "{{ 'x' * 4194304 }}", dest: "{{ fleet_state }}/large"}, diff: false}
    - {name: raw, raw: "test -t 0 && id -un", register: raw, failed_when: false}
    - {name: script, script: "mark {{ fleet_state }}/sent"}

    - name: only in an apply
      when: not ansible_check_mode
      block:
        - name: fetch
          fetch: {src: "{{ fleet_state }}/large", dest: "{{ fleet_state }}/back", flat: true}
          vars: &as_login {ansible_become: false}
        - {name: async, shell: "echo once >>{{ fleet_state }}/async", async: 300, poll: 1}
        - {name: before the library, who: {}, register: python, vars: *as_login}
        - name: install it
          # Python 2 keeps the bytecode of a file that is written twice within a second.
          shell: mkdir -p {{ python.site }} && cd {{ python.site }} && echo VERSION = 1 >stock_list.py && touch -d yesterday stock_list.py
          vars: *as_login
        - {name: installed, who: {}, vars: *as_login}
        - name: upgrade it, give new groups, and change sudo
          shell: |
            echo VERSION = 22 >{{ python.site }}/stock_list.py
            usermod -aG app deploy; usermod -aG app root
            printf 'Defaults umask=0077\n' >>/etc/sudoers
        - {name: root has them at once, who: {}}
        - {name: the login has its old groups, who: {}, vars: *as_login}
        - meta: reset_connection
        - {name: the login has its new groups, who: {}, vars: *as_login}
        - {name: an account that was used can go, user: {name: app, uid: 2050}}
        - name: reboot
          reboot:
            reboot_command: /bin/sh -c 'date +%s%N >/run/booted; pkill -KILL -f "^sshd.*@"'
            boot_time_command: cat /run/booted || echo never
        - {name: after the reboot, who: {}}
