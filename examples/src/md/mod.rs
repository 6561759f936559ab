//! The host's half of a small molecular-dynamics run, shaped like GROMACS', which `md-cuda` and `md-opencl` share.
//!
//! The box has two domains. Pairs within a domain are *local* and pairs across the two are *non-local*, and each kind
//! has its own stream or queue.

use std::fmt;

use gpu_timing::{Outcome, Profile, gpu_region};

/// The kernels `prune` and `nonbonded`, to be compiled with [`defines`].
pub const KERNELS: &str = include_str!("kernels.h");
/// How many atoms there are.
pub const ATOMS: usize = SIDE * SIDE * SIDE;
/// The room in each atom's pair list.
pub const WIDTH: usize = 160;

const SIDE: usize = 10;
const SPACING: f32 = 1.1;
const BOX: f32 = SIDE as f32 * SPACING;
const CUTOFF: f32 = 2.5;
const INNER_RADIUS: f32 = 2.7;
const OUTER_RADIUS: f32 = 3.0;
const TIME_STEP: f32 = 0.001;
const WARM_UP_STEPS: usize = 10;
const STEPS: usize = 100;
const STEPS_A_SEARCH: usize = 50;
const STEPS_A_PRUNING: usize = 10;

/// The compiler's options that give the kernels their constants.
#[must_use]
pub fn defines() -> String {
    format!("-DATOMS={ATOMS} -DWIDTH={WIDTH} -DBOX={BOX:?}f -DCUTOFF={CUTOFF:?}f -DINNER_RADIUS={INNER_RADIUS:?}f")
}

/// Which pairs a stream or queue works on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Locality {
    /// Both atoms are in one domain.
    Local,
    /// They are in different domains.
    NonLocal,
}

impl fmt::Display for Locality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Local { "local" } else { "non-local" })
    }
}

/// The device's work for one locality.
pub trait Nonbonded {
    /// Copies the positions to the device.
    fn upload(&mut self, positions: &[f32]) -> Outcome;
    /// Copies a new pair list to the device.
    fn upload_pair_list(&mut self, pairs: &[i32]) -> Outcome;
    /// Queues the kernel that shortens the pair list.
    fn prune(&mut self) -> Outcome;
    /// Queues the kernel that computes the forces.
    fn compute(&mut self) -> Outcome;
    /// Copies the forces back, and waits for them.
    fn download(&mut self, forces: &mut [f32]) -> Outcome;
}

/// Runs the simulation, and checks its last forces against a sum over all pairs on the host.
pub fn simulate<N: Nonbonded>(profile: &Profile, make: impl Fn(Locality) -> Outcome<N>) -> Outcome {
    let mut parts = [(Locality::Local, make(Locality::Local)?), (Locality::NonLocal, make(Locality::NonLocal)?)];
    let lattice = |index: usize| (index / 3 / SIDE.pow(index as u32 % 3) % SIDE) as f32 * SPACING;
    let positions = (0..3 * ATOMS).map(|index| lattice(index) + 0.04 * (index as f32).powi(2).sin()).collect();
    let mut system = System { positions, velocities: vec![0.0; 3 * ATOMS], forces: vec![0.0; 3 * ATOMS] };
    for number in 0..WARM_UP_STEPS + STEPS {
        if number == WARM_UP_STEPS {
            profile.reset();
        }
        step(number, &mut system, &mut parts)?;
    }
    system.check()?;
    println!("{STEPS} steps of {ATOMS} atoms: the forces match the host's");
    Ok(())
}

#[gpu_region]
fn step(number: usize, system: &mut System, parts: &mut [(Locality, impl Nonbonded)]) -> Outcome {
    system.integrate();
    for (locality, part) in parts.iter_mut() {
        if number.is_multiple_of(STEPS_A_SEARCH) {
            part.upload_pair_list(&system.search(*locality)?)?;
        }
        part.upload(&system.positions)?;
        if number.is_multiple_of(STEPS_A_PRUNING) {
            part.prune()?;
        }
        part.compute()?;
    }
    system.forces.fill(0.0);
    let mut forces = vec![0.0; 3 * ATOMS];
    for (_, part) in parts {
        part.download(&mut forces)?;
        system.forces.iter_mut().zip(&forces).for_each(|(total, force)| *total += force);
    }
    Ok(())
}

struct System {
    positions: Vec<f32>,
    velocities: Vec<f32>,
    forces: Vec<f32>,
}

impl System {
    /// The other atoms within `radius` of atom `i`, each with the vector from it and its squared length.
    fn neighbours(&self, i: usize, radius: f32) -> impl Iterator<Item = (usize, [f32; 3], f32)> {
        (0..ATOMS).filter(move |&j| j != i).filter_map(move |j| {
            let d = [0, 1, 2].map(|k| self.positions[3 * i + k] - self.positions[3 * j + k]);
            let d = d.map(|d| d - BOX * (d / BOX).round());
            let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
            (r2 < radius * radius).then_some((j, d, r2))
        })
    }

    #[gpu_region(name = "pair search", label = locality)]
    fn search(&self, locality: Locality) -> Outcome<Vec<i32>> {
        let mut pairs = vec![-1; ATOMS * WIDTH];
        for (i, list) in pairs.chunks_mut(WIDTH).enumerate() {
            let is_wanted = |&j: &usize| ((i < ATOMS / 2) == (j < ATOMS / 2)) == (locality == Locality::Local);
            for (slot, j) in self.neighbours(i, OUTER_RADIUS).map(|(j, ..)| j).filter(is_wanted).enumerate() {
                *list[..WIDTH - 1].get_mut(slot).ok_or("an atom has more neighbours than its list holds")? = j as i32;
            }
        }
        Ok(pairs)
    }

    #[gpu_region]
    fn integrate(&mut self) {
        for ((position, velocity), force) in self.positions.iter_mut().zip(&mut self.velocities).zip(&self.forces) {
            *velocity += force * TIME_STEP;
            *position += *velocity * TIME_STEP;
        }
    }

    fn check(&self) -> Outcome {
        for (i, found) in self.forces.chunks(3).enumerate() {
            let mut expected = [0.0; 3];
            for (_, d, r2) in self.neighbours(i, CUTOFF) {
                let scale = 24.0 * (2.0 * r2.powi(-7) - r2.powi(-4)) * (CUTOFF * CUTOFF - r2).min(1.0);
                expected = [0, 1, 2].map(|k| expected[k] + scale * d[k]);
            }
            if !found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 2e-3) {
                return Err(format!("the force on atom {i} is {found:?}, and should be {expected:?}").into());
            }
        }
        Ok(())
    }
}
