api_login: ENC[AES256_GCM,data:E2ccepsoPzraPugVHx/x948HkCptT6c=,iv:7i9XgJqqU+5TDQBEnJzidLJ+cXZHECfMo2vkjrh8Y+c=,tag:QJrCsqFh4+JfMZ6OVXYtpA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBSWTJ0ZndCdFdjUUZyRFk4
            ZTdsYzMwZ0E4YVhQR2FSeU5MY1VDNENMbnhvCnhjOVlxNEdmS0RVWXdzNlB6Ung1
            OFNPMTd5b08zZDJCSXMxamNCdEJEc1UKLS0tIFEzR0o5OWs4VXBqc0V5b3h1RWxq
            dktuT002b3ZBVnRKU0o3dHRxMkcwaVUKDVN59Gl023FOaBFMKSyGM0G/VU9t0doA
            HhAWMpRKzBjUpvoc3Bvu7EP/ifS32hvDE2BewoUs25uIXt3LN6e7/w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age13609seyzcyhlxysxn6jnrmg3xnsgzemmjx7n78w3n96npsz0h5fs92ukzz
    lastmodified: "2026-12-25T16:22:25Z"
    mac: ENC[AES256_GCM,data:n98cCIfPEpU9I56dT7cQGzIAgUEXUhwrIzG6HkjMzIikWsya3D7XE7kqajq3fXdsx/wA2Wx85kBvdQmCkWDTItBy4CtxlnCYRj7yXVfJbFkcVRa9lH9rjPxgbZsMcYaKSR4JYJn7naAJbYLB/jSEUkBkEvO964WNDlu3PNA7CoM=,iv:kWsctKb3GYYwWWsqP3b32IKMTvUNw89fVeCBwmZoniw=,tag:s3PypxTVq/Y1XerYnOU+5Q==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
