"""From a Darshan log to a deck.

    log        the log's tables, with `combine` for a job of several logs
    layers     each file's counters, as `records`, at the layer that `choice` takes the program to have called
    visits     what each rank does from opening a file to closing it, with `sizes` and `order`
    phases     visits that behave alike, between the barriers that `waits` finds
    schedule   phases in order with the compute between, each as `statements`: a deck

A counter may stand for a billion calls, so counters become loops without ever being events. Where DXT or a trace gives
single calls, `timeline` merges those with the phases into an event stream, which `convert` takes like any other.
"""
