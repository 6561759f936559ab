//! Pointers that are stored in memory mean the same to host and device.

use std::ptr::null_mut;

use gpu_timing::Outcome;
use gpu_timing::opencl3::error_codes::ClError;
use gpu_timing::opencl3::kernel::{CL_KERNEL_EXEC_INFO_SVM_PTRS, set_kernel_exec_info};

use super::{KERNELS, POISON, mix, pattern, same};
use crate::kernel::GROUP;
use crate::{Grain, Rig, Svm, launch};

/// The kernels' `Node`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
struct Node {
    next: *mut Node,
    key: u32,
    value: u32,
    visits: u32,
    unused: u32,
}

/// The nodes of a list that lies at `places`, in its order.
fn linked(places: &[*mut Node]) -> Vec<Node> {
    let (keys, values) = (pattern(1, places.len()), pattern(2, places.len()));
    let node = |at: usize| {
        let next = places.get(at + 1).copied().unwrap_or(null_mut());
        Node { next, key: keys[at], value: values[at], visits: 0, unused: POISON }
    };
    (0..places.len()).map(node).collect()
}

/// The device searches nodes on the host's heap for every key that they have, and as many that they lack.
pub fn list_search(rig: &Rig, len: usize) -> Outcome {
    let kernel = rig.kernel(KERNELS, "search")?;
    let mut heap = (0..len).map(|_| Svm::<Node>::new(rig, Grain::System, 1)).collect::<Outcome<Vec<_>>>()?;
    // Scattered, so that the next node is not the next in memory.
    heap.sort_by_key(|node| (node.at(0).addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let nodes = linked(&heap.iter().map(|node| node.at(0)).collect::<Vec<_>>());
    heap.iter_mut().zip(&nodes).try_for_each(|(place, node)| place.write(&[*node]))?;

    // The pattern goes on past the keys that the list has.
    let queries = (2 * len).next_multiple_of(GROUP);
    let keys = Svm::of(rig, Grain::System, &pattern(1, queries))?;
    let answers = Svm::of(rig, Grain::System, &vec![[POISON; 2]; queries])?;
    // SAFETY: each item has a key and an answer, the list is whole, and the host waits.
    unsafe { launch(rig, &kernel, queries, &[&heap[0], &(len as u32 + 1), &keys, &answers]) }?.wait()?;

    let answers = answers.read()?;
    same("the keys that are there", &answers[..len], &nodes.iter().map(|node| [1, node.value]).collect::<Vec<_>>())?;
    same("the keys that are not there", &answers[len..], &vec![[0, len as u32]; queries - len])?;
    let found = heap.iter().map(Svm::read).collect::<Outcome<Vec<_>>>()?.concat();
    same("the visited nodes", &found, &nodes.iter().map(|&node| Node { visits: 1, ..node }).collect::<Vec<_>>())
}

/// The device reverses a list that hops between allocations, of which only the first is an argument.
pub fn list_across_allocations(rig: &Rig) -> Outcome {
    const ALLOCATIONS: usize = 4;
    const EACH: usize = 16;
    let kernel = rig.kernel(KERNELS, "reverse")?;
    let mut pools =
        (0..ALLOCATIONS).map(|_| Svm::<Node>::new(rig, Grain::Coarse, EACH)).collect::<Outcome<Vec<_>>>()?;
    let places: Vec<_> = (0..ALLOCATIONS * EACH).map(|at| pools[at % ALLOCATIONS].at(at / ALLOCATIONS)).collect();
    let share = |nodes: &[Node], pool: usize| nodes[pool..].iter().step_by(ALLOCATIONS).copied().collect::<Vec<_>>();
    let mut nodes = linked(&places);
    pools.iter_mut().enumerate().try_for_each(|(index, pool)| pool.write(&share(&nodes, index)))?;

    let others = &places[1..ALLOCATIONS];
    // SAFETY: the size is the list's, every node is in a pool, and the host waits.
    unsafe {
        set_kernel_exec_info(kernel.get(), CL_KERNEL_EXEC_INFO_SVM_PTRS, size_of_val(others), others.as_ptr().cast())
            .map_err(ClError)?;
        launch(rig, &kernel, 1, &[&pools[0], &(places.len() as u32)])?.wait()?;
    }
    for (at, node) in nodes.iter_mut().enumerate() {
        node.next = at.checked_sub(1).map_or(null_mut(), |previous| places[previous]);
        node.value = mix(node.value, at as u32);
    }
    let check =
        |(index, pool): (usize, &Svm<Node>)| same(&format!("allocation {index}"), &pool.read()?, &share(&nodes, index));
    pools.iter().enumerate().try_for_each(check)
}
