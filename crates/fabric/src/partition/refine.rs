//! Improving a cut after Fiduccia and Mattheyses: move the best vertex even at a loss, each at
//! most once, and go back to the best state that was passed.

use std::collections::BinaryHeap;

use super::{Goal, Graph};

const MOST_PASSES: usize = 6;

/// Less is better, and balance counts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    /// By how much the sides' weights are outside the slack.
    pub excess: i64,
    pub cost: i64,
}

#[derive(Clone, Copy)]
struct Vertex {
    /// What moving it would save.
    gain: i64,
    /// How many of its neighbours are on the other side.
    across: u32,
    /// The last pass in which it moved, from 1.
    moved_in: u32,
}

struct Cut<'a> {
    graph: &'a Graph,
    goal: Goal,
    sides: &'a mut [bool],
    vertices: Vec<Vertex>,
    /// Of the first side's weight over its goal.
    surplus: i64,
    cost: i64,
    /// For each side: a gain, when it was queued, and the vertex. Of equal gains the newest is
    /// first, which moves a cut's edge row by row. A gain may since have fallen.
    queues: [BinaryHeap<(i64, u32, u32)>; 2],
    clock: u32,
}

impl Graph {
    pub fn refine(&self, sides: &mut [bool], goal: Goal) -> Score {
        let mut cut = Cut::new(self, sides, goal);
        let mut moves = Vec::new();
        for pass in 1..=MOST_PASSES as u32 {
            if !cut.pass(pass, &mut moves) {
                break;
            }
        }
        cut.score()
    }

    pub fn score(&self, sides: &mut [bool], goal: Goal) -> Score {
        Cut::new(self, sides, goal).score()
    }
}

impl<'a> Cut<'a> {
    fn new(graph: &'a Graph, sides: &'a mut [bool], goal: Goal) -> Self {
        let (mut surplus, mut cost) = (-i64::from(goal.first), 0);
        let vertex = |(index, &second): (u32, &bool)| {
            let (mut cut, mut all, mut across) = (0, 0, 0);
            for edge in graph.edges(index) {
                let is_cut = sides[edge.to as usize] != second;
                all += i64::from(edge.weight);
                cut += i64::from(edge.weight) * i64::from(is_cut);
                across += u32::from(is_cut);
            }
            let pull = graph.pulls[index as usize];
            match second {
                true => cost += pull + goal.toll * cut,
                false => surplus += i64::from(graph.weights[index as usize]),
            }
            Vertex {
                gain: goal.toll * (2 * cut - all) + if second { pull } else { -pull },
                across,
                moved_in: 0,
            }
        };
        let vertices = (0..).zip(sides.iter()).map(vertex).collect();
        Cut {
            graph,
            goal,
            sides,
            vertices,
            surplus,
            cost,
            queues: Default::default(),
            clock: 0,
        }
    }

    fn score(&self) -> Score {
        Score {
            excess: (self.surplus.abs() - i64::from(self.goal.slack)).max(0),
            cost: self.cost,
        }
    }

    fn queue(&mut self, vertex: u32) {
        self.clock += 1;
        let entry = (self.vertices[vertex as usize].gain, self.clock, vertex);
        self.queues[usize::from(self.sides[vertex as usize])].push(entry);
    }

    /// The side's best vertex that may still move, and its gain.
    fn best(&mut self, side: usize, pass: u32) -> Option<(i64, u32)> {
        loop {
            let &(gain, _, index) = self.queues[side].peek()?;
            let vertex = self.vertices[index as usize];
            if vertex.moved_in != pass && vertex.gain == gain {
                return Some((gain, index));
            }
            self.queues[side].pop();
            if vertex.moved_in != pass && vertex.gain < gain {
                self.queue(index);
            }
        }
    }

    fn next(&mut self, pass: u32) -> Option<u32> {
        if self.score().excess == 0 {
            return self
                .best(0, pass)
                .max(self.best(1, pass))
                .map(|(_, vertex)| vertex);
        }
        let heavier = usize::from(self.surplus < 0);
        if self.best(heavier, pass).is_none() {
            // No edge is cut, so any vertex will do.
            for vertex in 0..self.graph.len() as u32 {
                if usize::from(self.sides[vertex as usize]) == heavier
                    && self.vertices[vertex as usize].moved_in != pass
                {
                    self.queue(vertex);
                }
            }
        }
        self.best(heavier, pass).map(|(_, vertex)| vertex)
    }

    /// Moves a vertex. During a `pass`, the neighbours that gain by it are queued.
    fn flip(&mut self, index: u32, pass: Option<u32>) {
        let (edges, second) = (self.graph.edges(index), !self.sides[index as usize]);
        let (vertex, weight) = (
            &mut self.vertices[index as usize],
            i64::from(self.graph.weights[index as usize]),
        );
        self.sides[index as usize] = second;
        self.surplus += if second { -weight } else { weight };
        self.cost -= vertex.gain;
        (vertex.gain, vertex.across) = (-vertex.gain, edges.len() as u32 - vertex.across);
        for edge in edges {
            let (other, change) = (
                &mut self.vertices[edge.to as usize],
                2 * self.goal.toll * i64::from(edge.weight),
            );
            if self.sides[edge.to as usize] == second {
                (other.gain, other.across) = (other.gain - change, other.across - 1);
            } else {
                (other.gain, other.across) = (other.gain + change, other.across + 1);
                if pass.is_some_and(|pass| other.moved_in != pass) {
                    self.queue(edge.to);
                }
            }
        }
    }

    /// Whether it found something better.
    fn pass(&mut self, pass: u32, moves: &mut Vec<u32>) -> bool {
        self.queues.iter_mut().for_each(BinaryHeap::clear);
        let mut border = 0;
        for index in 0..self.graph.len() as u32 {
            let Vertex { gain, across, .. } = self.vertices[index as usize];
            if across > 0 || gain >= 0 || self.graph.pulls[index as usize] != 0 {
                self.queue(index);
                border += usize::from(across > 0);
            }
        }
        let patience = (border / 3).clamp(6, 120);
        let (first, mut best) = (self.score(), self.score());
        moves.clear();
        while let Some(vertex) = self
            .next(pass)
            .filter(|_| moves.len() < patience || best.excess > 0)
        {
            self.vertices[vertex as usize].moved_in = pass;
            self.flip(vertex, Some(pass));
            moves.push(vertex);
            if self.score() < best {
                best = self.score();
                moves.clear();
            }
        }
        moves
            .drain(..)
            .rev()
            .for_each(|vertex| self.flip(vertex, None));
        best < first
    }
}
