# Each way in which a task could reach the next one, or another host's, if they share a process.
- name: In the controller
  hosts: all
  gather_subset: ["!all", "!min", platform]
  vars:
    queue: []
    shelf: {tools: [saw]}
    folder: "{{ fleet_state }}/work"
  tasks:
    - name: a cancel comes here
      raw: "touch {{ folder }}.here; while [ -e {{ folder }}.stay ]; do sleep 0.1; done"
      check_mode: false
      run_once: true
      # On a slow host, Ansible may leave in the output the line break after sudo's word of success.
      vars: &as_login {ansible_become: false}
    - name: change variables, facts and the inventory from a template
      debug:
        msg: >-
          {{ queue.append(inventory_hostname) }} {{ shelf.tools.pop() }} {{ queue }} {{ shelf }}
          {{ ansible_facts.update(kernel='own') }} {{ groups.all.append('stranger') }}
          {{ hostvars.one.group_names.append('strangers') }}
    - name: none of that is left
      debug: {msg: "{{ queue }} {{ shelf }} {{ ansible_facts.kernel }} {{ groups.all }} {{ group_names }}"}
    - name: a filter with state, at once and in a later item
      debug: {msg: "{{ 0 | tally if item else 'idle' }}"}
      loop: "{{ [inventory_hostname == 'one', true] }}"
    - {name: it starts anew, debug: {msg: "{{ 0 | tally }} {{ 'a' | doubled }}"}}
    - {name: an action that changes its process, litter: {}}
    - name: none of the litter is left
      debug: {msg: "{{ lookup('env', 'LITTER') }} {{ lookup('pipe', 'pwd; umask') }}"}
    - {name: the same expression as a string and as a condition, debug: {msg: "{{ 'a\\tb' }}"}, when: "'a\\tb' | length > 2"}
    - name: the same template with other delimiters
      debug: {msg: "{{ lookup('template', 'motto.j2', variable_start_string=item, variable_end_string='}}') }}"}
      loop: [!unsafe "{{", "<<"]
    - {name: a vault and a short inline one, set_fact: {opened: "{{ inside | length }} {{ pin | length }}"}}
    - {name: read them again, debug: {msg: "{{ opened }} {{ (pin ~ inside) | length }}"}}
    - block:
        - {name: only one fails, fail: {msg: "{{ inventory_hostname }}"}, when: inventory_hostname == 'two'}
      rescue:
        - {name: rescue, debug: {var: ansible_failed_result.msg}}
    - {name: a count, set_fact: {count: 1, pace: "{{ 'slow' if inventory_hostname == 'two' else 'quick' }}"}}
    - {name: no host sees another's result of the same task, set_fact: {count: "{{ hostvars.one.count | int + 1 }}"}}
    - name: nor does one that is slower
      raw: "{{ 'sleep 1' if item == 'slow' else 'echo ' ~ hostvars.one.count if item == 'late' else 'true' }}"
      loop: "{{ ['slow', 'late'] if pace == 'slow' else ['quick'] }}"
      register: count
      vars: *as_login
      check_mode: false
    - {name: another name for the controller, debug: {msg: here}, delegate_to: 127.0.0.1}
    - {name: undefined, debug: {msg: "{{ never_set }}"}, ignore_errors: true}
    - {name: a new group, group_by: {key: "of_{{ inventory_hostname }}"}}
    - {name: across hosts, debug: {msg: "{{ ansible_play_hosts | map('extract', hostvars, 'group_names') | list }}"}}
    - {name: a role that comes late with a filter of the same name, include_role: {name: late}}
    - name: keywords of a block, for each host
      environment: {OWNER: "{{ inventory_hostname }}"}
      become_user: "{{ 'app' if inventory_hostname == 'two' else 'root' }}"
      ignore_errors: "{{ inventory_hostname == 'one' }}"
      check_mode: false
      block:
        - {name: inside the block, shell: {cmd: "echo $OWNER; id -un; pwd; test $OWNER = two", chdir: /usr}}
    - {name: after the block, shell: "echo ${OWNER-none}; id -un; pwd", check_mode: false}
    - {name: hidden on one host, ping: {data: "{{ inventory_hostname }}"}, no_log: "{{ inventory_hostname == 'one' }}"}
    - {name: delegated, ping: {}, delegate_to: one, until: true, when: inventory_hostname == 'two'}

- name: The controller keeps its name
  hosts: localhost
  gather_facts: false
  tasks:
    - {name: its name, debug: {var: inventory_hostname}}

- name: On a host
  hosts: one
  gather_facts: false
  vars:
    folder: "{{ fleet_state }}/work"
  tasks:
    - name: prepare
      raw: mkdir -p {{ folder }} && cd {{ folder }} && echo a=1 >conf && ln -s conf link && touch -d 2020-01-01 conf
      vars: *as_login
      check_mode: false
    - {name: a module with an environment, getent: {database: passwd, key: root}, environment: {OWNER: x, LC_ALL: C}}
    - {name: the environment is gone, stat: {path: "{{ folder }}/conf$OWNER", get_attributes: false}}
    - {name: a warning, file: {path: "{{ folder }}/conf", owner: nobody-at-all}, check_mode: true, ignore_errors: true}
    - {name: the warning is gone, find: {paths: "{{ folder }}", patterns: conf}}
    - {name: a secret argument, user: {name: root, password: known-to-one-task, update_password: on_create}, check_mode: true}
    - {name: the secret is gone, ping: {data: known-to-one-task}}
    - {name: a wrong argument, slurp: {source: /}, ignore_errors: true}
    - {name: a missing argument, setup: {gather_subset: null}, ignore_errors: true, when: ansible_version.minor > 18}
    - {name: a crash, ping: {data: crash}, ignore_errors: true}
    - {name: slurp, slurp: {src: "{{ folder }}/link"}}
    - {name: defaults, file: {path: "{{ folder }}/conf"}, module_defaults: {file: {mode: "0604"}}}
    - {name: the defaults are gone, file: {path: "{{ folder }}/new", state: directory}}
    - {name: lineinfile, lineinfile: {path: "{{ folder }}/conf", line: b=2}, notify: handler}
    - {name: blockinfile, blockinfile: {path: "{{ folder }}/conf", block: c=3}}
    - {name: replace, replace: {path: "{{ folder }}/conf", regexp: a=1, replace: a=0}}
    - {name: template, template: {src: motto.j2, dest: "{{ folder }}/motto", mode: "644"}}
    - {name: group, group: {name: newcomers}, check_mode: true}
    - name: idle package tasks, and one that is not
      apt: "{{ item }}"
      loop: [{name: [bash, dash]}, {name: no-such-package, state: absent}, {name: no-such-package}]
      check_mode: true
      ignore_errors: true
      when: ansible_check_mode
    - {name: a service, systemd: {name: ssh, state: started}, check_mode: true, ignore_errors: true}
    - {name: time is up, command: sleep 30, timeout: 1, check_mode: false, ignore_errors: true}
    - {name: clean up, raw: "cat {{ folder }}/conf; rm -fr {{ folder }} {{ folder }}.here", check_mode: false, vars: *as_login}
  handlers:
    - {name: handler, debug: {msg: notified}}
