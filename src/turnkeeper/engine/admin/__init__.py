"""Operations on a whole user or database: verify, rebuild, export, import, erase and encrypt."""
