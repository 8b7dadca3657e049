"""Stands for a backend's own library: what a stage's file raises is a bug of that stage."""


def refuse():
    raise NotImplementedError("this gain is not supported")


def fail():
    raise RuntimeError("the kernel gave up")


def lose_a_buffer():
    raise RuntimeError("internal error: no buffer with this id was found")
