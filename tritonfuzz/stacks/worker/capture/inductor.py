def watch(recorder, on_cpu):
    pass
