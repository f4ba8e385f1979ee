# A request that is right, and tasks that each make it wrong. An apply of each fails.
request:
  - {name: Install, apt: {name: memcached}}
  - {name: Add the user, user: {name: shop}}
  - {name: Make the folder, file: {path: /opt/shop, state: directory, owner: shop}}
  - {name: Write the settings, copy: {content: "port=80\n", dest: /opt/shop/shop.conf}}
  - {name: Write the unit, copy: {content: "[Service]\n", dest: /etc/systemd/system/shop.service}}
  - {name: Ask, command: echo 1, register: answer}
  - {name: Start, service: {name: shop, state: started}}
errors:
  undefined-variable: {copy: {content: "{{ nowhere }}", dest: /opt/shop/a}}
  undefined-in-a-condition: {debug: {}, when: nowhere == 1}
  undefined-in-a-loop: {debug: {}, loop: "{{ nowhere }}"}
  undefined-after-an-unknown: {copy: {content: "{{ answer.stdout | from_json }}", dest: "/opt/shop/{{ nowhere }}"}}
  missing-attribute: {debug: {msg: "{{ ansible_version.mayor }}"}}
  slip-in-a-result: {debug: {msg: "{{ answer.stdot }}"}}
  missing-template: {template: {src: absent.j2, dest: /opt/shop/a}}
  missing-source: {copy: {src: absent, dest: /opt/shop/a}}
  missing-archive: {unarchive: {src: absent.tar, dest: /opt/shop}}
  missing-include: {include_tasks: absent.yml}
  wrong-argument: {lineinfile: {path: /opt/shop/shop.conf, lien: a}}
  wrong-choice: {service: {name: shop, state: running}}
  missing-argument: {replace: {path: /opt/shop/shop.conf}}
  syntax-error: {debug: {msg: "{{ answer.stdout | }}"}}
  unknown-filter: {debug: {msg: "{{ answer.stdout | form_json }}"}}
  fail: {fail: {}, when: ansible_version.major == 2}
  assert: {assert: {that: ["answer is defined", "1 == 2"]}}
  slip-in-a-file: {lineinfile: {path: /opt/shop/shop.cnof, line: a}}
  slip-in-a-folder: {lineinfile: {path: /opt/shpo/shop.conf, line: a}}
  file-that-nothing-makes: {replace: {path: /etc/other.conf, regexp: a}}
  link-to-nothing: {file: {src: /opt/shop/current, dest: /opt/live, state: link}}
  slip-in-a-unit: {service: {name: shpo, state: started}}
  slip-in-a-packages-service: {service: {name: memchached, state: started}}
  slip-in-a-package: {apt: {name: memchached}}
  group-that-nothing-makes: {user: {name: shop, groups: [buyers]}}
  user-that-nothing-makes: {ping: {}, become_user: buyer}
