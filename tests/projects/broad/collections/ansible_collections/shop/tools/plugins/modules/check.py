#!/usr/bin/python
import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import stamp

AnsibleModule({}, supports_check_mode=True).exit_json(imported_anew=os.getpid() == stamp.IMPORTED_BY)
