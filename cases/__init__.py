"""The op catalogue, one family to a module. It is installed as `oracle.cases`."""
