# Damages TARA's cabling. A cable has a line at each end, which names the other end.
# Switches 0 to 5 are the leaves, and 6 to 8 the spines.

# Port 19 of the first leaf loses its cable.
/10000006"\[1\]|10000000"\[19\]/d

# Port 30 of the second leaf trains to one lane.
/10000007"\[12\]|10000001"\[30\]/s/4xEDR/1xEDR/

# The third leaf's cable to the first spine, and the fourth's to the last, change ends.
s/10000006"\[13\]/10000008"[19] /;t
s/10000008"\[19\]/10000006"[13] /;t
s/10000002"\[19\]/10000003"[31] /;t
s/10000003"\[31\]/10000002"[19] /;t

# Unmanaged switches all have one description.
/^Switch/s/"(leaf|spine)[0-9]"/"SwitchIB Mellanox Technologies"/
