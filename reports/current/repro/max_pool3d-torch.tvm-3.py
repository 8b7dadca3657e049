"""max_pool3d on torch.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import torch

def op(x):
    return torch.nn.functional.max_pool3d(x, 1, stride=1, dilation=2, ceil_mode=True)

example = [np.frombuffer(__import__("zlib").decompress(__import__("base64").b64decode("eJxtmAGS7CAIRLmZB/BQejMP4KHcmcSGB7O/KjU/UaFpGkLWzOycMcxmt+ffnJ/rfK527z+/c5d1/n7Xx13b8au15/57rfd6bX58nvfc89zK/YPhfVb/uc/H1j0379Xvedn6/vYb37aI9e5/7PV7tXfN8ffr51wsbiP8z/X1fzGce+axfZ/RZlc819YKzM/6AQ8TNsd3P+5bwXBxPVgUs/jt8CccBnvzrrWL/Vx+hWcpD/fM+CeGU3LfL6aJtV7uV+hGHOu5chw2QwfM7bse+XzuJ/wz5hbPXUfiWPfKnxVupK2Nffq9z5+rIefCO2RPHIJX5V/5k13y1MC1ND3DtrgNLuC7aS9yN6DrEbpwG1ejitU5V3yjPHPOgHnirHga5SxrS3oelvqJ+ovbGtgz7z67OJSHUetA+g2uXDPbooYU98kaDP7st8agn7SvcrvFTdFxY3zoI9KGalTY1NsW9Xn9CK/OkrMpbWGvNOt5Ku8Ar5XS2xo4m5GjeRSn+ji4AZeTttRzda/YZWcEx47pQEcD51rW8osz90zPhXJU63ngTINP1vYOfl2DE1po8NXD55tz5Ff99FjuSd5jS29SjfW4rGJeeCbcpr3IPXq+65z5UV2qTjwXiHfHWdk2csIYWGuKZwGjcFXepT3Fx3cO55Eu/vFuOoHP++XCmW0pZte5nutir9AzaQ014/ukUdfpP3oSBzX3zzo0YsFB4tg1pjyW98rUbzx3H6XvOv8dupPdFXFEP+Ia8o1+4DpYlmt6gaOFWGRH+Lbld8g5qR6814hzg+ZZ8//MBsmm+Fw5B66PFetp5pC/ZlHHA/ppJUb49t4nmxN7tEYc5GnlXujPa49UjxK3nJGdS+R1yQ84ORY9fAAH5xT5BD+emxU5CW5RzyPsR28qNdPhw+PH2mbNw8/Iz5xbky5LLeldOO2nP+h8wgSb7gP9ML3LVtENe96weMeK62W5RwzZBkfiehdMrknkUHnw/IDDJv2BD/WHDs2sgkf1pTXlswUPry7wfGYeHZ/i0b33I4ue0qBlfn/h2yDNfxPaRf/1GCb86bsE9fTGyZxgtnjOczZBjGk2tJhlZ9ZtzImsN9ia5jXt8df+I356YPbYpGX5cL/SZJ5V0tx6gHsDB2fsVezJN+YQ156+ve2erVqvOUff4Xer+95lv3/zBE7n4s4I7ls4pD/xxTla2m7CU94xE2sTelE+tEc2Rt7n2Fi/wqm6cw0UTcvmLmcwo7ttA64mfRWMBj+q4xO6dB2Pu85ZaCN2+WVdsCYO8AiDzkprup/YR41Ll+pLwiHsxHmfuT4H/PLvP5efl7PIs+PijCgc5H5Z1EeJ8/0X807EXt5f/F53Hg06xjwjrbST+5JyPIof3SuOk22r78XfEcAN/aTeKJ+MLbTl3Ck/C5f0ozytonXN/LTLPHPG0v91zrGh7zN+zJTORQMXfE8Ir7TMv9sMS9+asmeK2cJP/nYGNn0X8v/UnuLizIGZImllRRxpzlu/GqznPU+dmKF3cbHLPNXgU3WrubDUlr9HR9HrJkbmULaQe9lkH/PvP92XPr3L2W6/dVJntlnyegx1aLkHT0s14H+LWsHLT4/j9z941/sk8YhaTXM4MfvcX96xDXjFh/AZuPW6Dt143N7LlD/09KHcoS4Us3y239z6+27iLOc5aZ3zLrSnOJwni/1vnMDTEYeuFmfCBuwLA3uF8jEt5hVxtBCvSYN/6FTEVQ==")), "float32").reshape((3, 3, 5, 6, 6)).copy()]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
size = torch.export.Dim.DYNAMIC
program = torch.export.export(model, args, dynamic_shapes=[{0: size, 2: size, 3: size, 4: size}])
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
print("got", *outputs, sep="\n")
worst = outputs[0][(0, 0, 0, 0, 5)].item()
assert np.isclose(worst, -inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
