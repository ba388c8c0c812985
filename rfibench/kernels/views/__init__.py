"""The monitor's views of a record: their sizes here, one fast op in `cpu`, and their ONNX graph in `onnx`.

`rfibench.models.monitor_views.Views` defines them, and the tests hold both forms to it. Nothing here imports torch.
"""

POINTS = 4096  # of every long transform; a shorter record is zero-padded after its taper
FRAME = 64
AXIS = 512
SHORTEST_RECORD = 960

# Each view's name in an ONNX file, and its shape for one record.
SHAPES = {
    "frequency_view": (4, AXIS),
    "lag_view": (5, AXIS),
    "time_view": (3, AXIS - 1),
    "image_view": (1, POINTS // FRAME, FRAME),
    "shortness": (1,),
}
SAMPLES = "samples"  # the name of the records' length, a float of shape (1,), which the network takes after the views

# In an ONNX file, the name of each node that makes the views starts with this. A change to the views needs a new
# number, so that the fast op never stands in for views of another kind.
NODE_PREFIX = "views-1/"
