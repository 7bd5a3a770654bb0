//! Compares the simulation with a twin on the CPU, in `f64`.

use std::f64::consts::TAU;

use kernelgraph_wgpu::{Device, Optimize};

use crate::{
    Result,
    simulation::{Settings, Simulation},
};

/// How many particles are compared. That is more than are stepped, so the rest must stay put.
const WATCHED: usize = 3000;
const STEPS: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Particle {
    position: [f64; 2],
    velocity: [f64; 2],
}

pub fn run(device: &Device) -> Result<()> {
    for optimize in [Optimize::Off, Optimize::On] {
        let mut simulation = Simulation::new(device, optimize)?;
        simulation.reset(settings_at(0))?;
        let seeded = read(&mut simulation)?;
        check_orbits(&seeded, settings_at(0))?;

        // Orbits are chaotic, so each step starts from what the device had.
        let (mut particles, mut pipelines) = (seeded.clone(), None);
        for step in 0..STEPS {
            let settings = settings_at(step);
            simulation.step(settings)?;
            for particle in &mut particles[..settings.count as usize] {
                particle.step(settings);
            }
            let found = read(&mut simulation)?;
            compare(&found, &particles).map_err(|error| format!("step {step}: {error}"))?;
            particles = found;
            if *pipelines.get_or_insert(device.pipelines_built()) != device.pipelines_built() {
                return Err("changing the settings built a pipeline".into());
            }
        }

        simulation.reset(settings_at(0))?;
        if read(&mut simulation)? != seeded {
            return Err("a reset did not restore the particles".into());
        }
        println!("optimiser {optimize:?}: set-up, {STEPS} steps and a reset match the CPU");
    }
    Ok(())
}

/// Every setting changes on every step. The star starts off centre, so particles meet the walls.
fn settings_at(step: u32) -> Settings {
    let t = step as f32 / STEPS as f32;
    Settings {
        count: [1000, 1, 0, 257, 2049][step as usize % 5],
        star: [0.5 - t, 0.4 * t],
        gravity: 0.1 + 0.2 * t,
        turbulence: 1.0 - 0.5 * t,
        drag: t,
        dt: 0.03 - 0.02 * t,
    }
}

fn read(simulation: &mut Simulation) -> Result<Vec<Particle>> {
    let positions = simulation
        .program
        .read(simulation.positions.range(..WATCHED));
    let velocities = simulation
        .program
        .read(simulation.velocities.range(..WATCHED));
    let pairs = positions.wait()?.into_iter().zip(velocities.wait()?);
    let particles = pairs.map(|(p, v)| Particle {
        position: p.map(f64::from),
        velocity: v.map(f64::from),
    });
    Ok(particles.collect())
}

fn compare(found: &[Particle], expected: &[Particle]) -> Result<()> {
    // WGSL allows sines an error of 2⁻¹¹, which a step scales by `dt`.
    let close = |a: [f64; 2], b: [f64; 2]| f64::hypot(a[0] - b[0], a[1] - b[1]) < 5e-5;
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        if !close(a.position, b.position) || !close(a.velocity, b.velocity) {
            return Err(format!("particle {index} is {a:?}, and should be {b:?}").into());
        }
    }
    Ok(())
}

/// Each particle must lie in the disc, and move at the speed that keeps it on a circle.
fn check_orbits(particles: &[Particle], settings: Settings) -> Result<()> {
    let mut expected = particles.to_vec();
    for particle in &mut expected {
        let ([x, y], pull) = particle.pull(settings);
        if !(0.099..0.801).contains(&x.hypot(y)) {
            return Err(format!("set-up: {particle:?} is outside the disc").into());
        }
        particle.velocity = [y * pull.sqrt(), -x * pull.sqrt()];
    }
    compare(particles, &expected).map_err(|error| format!("set-up: {error}").into())
}

impl Particle {
    /// The way to the star, and its pull for each unit of distance.
    fn pull(&self, settings: Settings) -> ([f64; 2], f64) {
        let [x, y] = [0, 1].map(|axis| f64::from(settings.star[axis]) - self.position[axis]);
        (
            [x, y],
            f64::from(settings.gravity) * (x * x + y * y + 0.02).powf(-1.5),
        )
    }

    fn step(&mut self, settings: Settings) {
        let [turbulence, drag, dt] =
            [settings.turbulence, settings.drag, settings.dt].map(f64::from);
        let (offset, pull) = self.pull(settings);
        let [(sin_x, cos_x), (sin_y, cos_y)] = self.position.map(|x| (TAU * x).sin_cos());
        let eddy = [sin_x * cos_y, -cos_x * sin_y];
        for axis in 0..2 {
            let (x, v) = (&mut self.position[axis], &mut self.velocity[axis]);
            let wall = -60.0 * x.signum() * (x.abs() - 1.0).max(0.0);
            *v += dt * (pull * offset[axis] + turbulence * eddy[axis] + wall - drag * *v);
            *x += dt * *v;
        }
    }
}
