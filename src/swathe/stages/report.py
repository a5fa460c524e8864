def write_report(c, s):
    s.outputs[0].write_text("x")
