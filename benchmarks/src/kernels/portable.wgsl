// What every WGSL kernel of the suite has at its end. A dimension holds 65,535 workgroups, so large grids have two.
struct Place {
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
}

fn group_of(place: Place) -> u32 { return place.group.y * place.groups.x + place.group.x; }

fn item_of(place: Place) -> u32 { return group_of(place) * 256u + place.thread; }
