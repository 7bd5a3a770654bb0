//! The one list of cases. A case that is missing here is dead code, which the lints refuse.

/// Calls a macro with every case, as `module { case, case }`.
#[macro_export]
macro_rules! with_cases {
    ($then:ident) => {
        $then! {
            batching {
                no_access_leaves_its_own_resource,
                lanes_that_swap_buffers_run_as_one,
                two_nodes_that_add_to_one_counter_are_not_lanes,
                a_workgroup_never_spans_nodes,
                unlike_nodes_share_a_dispatch,
                ranges_of_one_buffer_are_lanes,
                offsets_suit_every_view,
                structs_that_end_in_an_array_keep_their_bindings,
                packed_buffers_are_still_written_swapped_and_copied,
                shared_memory_is_little_more_than_what_is_live,
                a_loop_keeps_what_its_next_turn_reads,
            }
            checking {
                stray_indices_are_found_in_every_kind_of_memory,
                a_new_nan_is_blamed_on_its_operation,
                guarded_code_has_no_findings_and_the_same_results,
                the_first_nan_has_its_run_node_and_turn,
            }
            copies {
                a_copy_back_is_renamed_away,
                a_target_that_is_still_read_keeps_its_copy,
                a_source_that_starts_as_zeros_is_not_a_persistent_target,
                a_loop_s_next_turn_keeps_its_source,
                a_block_that_may_not_run_keeps_the_old_target,
                an_explicit_edge_may_forbid_renaming,
                ranges_between_launches_become_kernels,
                only_commands_outside_the_launches_remain,
                a_texture_s_copy_back_is_renamed_away,
                negative_texels_are_copied_or_refused,
                textures_of_every_format_keep_their_bits,
                levels_layers_and_volumes_are_copied_by_kernels,
            }
            growth {
                many_repeats_run_all_their_turns,
                a_node_waits_for_all_of_many_ranges,
            }
            fusing {
                intermediates_get_no_memory,
                repeated_steps_become_a_loop,
                array_length_is_the_bound_ranges,
                each_node_keeps_its_rounded_up_grid,
                built_ins_keep_their_values,
                return_leaves_only_its_own_node,
                a_store_that_may_not_happen_leaves_the_old_value,
                overrides_resolve_per_node_and_parameters_stay_live,
                a_count_stays_live,
                constants_make_no_compile_error,
                names_from_two_modules_do_not_clash,
                more_buffers_than_a_device_binds,
                an_indirect_count_is_a_boundary,
                a_loop_carries_scratch_from_turn_to_turn,
                a_neighbours_element_keeps_nodes_apart,
                bytes_are_compared_not_indices,
                an_index_must_be_one_to_one,
                a_guarded_image_index_fuses,
                workgroup_sizes_that_show_must_match,
                a_change_of_type_is_a_bitcast,
                part_of_a_struct_is_stored,
                a_store_that_another_node_reads_is_kept,
                variables_start_afresh_for_each_node,
                a_variable_in_a_loop_starts_as_zero,
                an_atomic_total_is_waited_for,
                a_path_through_a_third_node_is_kept,
                long_loops_stay_apart,
                exact_mode_keeps_floats_bit_for_bit,
                a_barrier_that_data_steers_keeps_the_data_read_only,
                a_row_reduction_takes_what_comes_before_and_after,
                a_reduction_over_counted_rows_takes_what_follows,
                a_count_keeps_its_own_rounding_and_the_other_axes_theirs,
                a_condition_is_a_boundary,
                a_profile_times_every_fused_node,
                small_nodes_share_one_workgroup,
                a_producer_follows_a_consumer_that_is_held_back,
            }
            language {
                generated_code_does_what_the_original_does,
                division_is_defined_for_every_operand,
                floats_out_of_range_become_the_nearest_integers,
                a_layout_is_kept_or_refused,
            }
            mapping {
                each_invocation_keeps_its_guards_and_variables,
                the_last_workgroups_end_where_they_did,
                one_node_is_coarsened_along_any_axis,
                the_same_invocations_run_with_the_same_built_ins,
                a_kernel_with_workgroup_memory_keeps_its_workgroups,
                jammed_loops_keep_their_own_exits_and_stores,
                unrolling_makes_no_constant_that_is_an_error,
                every_thread_reaches_the_barriers_of_staging,
                only_a_plain_reduction_is_split,
                the_exact_mode_splits_no_sum_of_floats,
                only_plain_updates_of_atomics_are_gathered,
                a_count_keeps_its_rounded_up_workgroups,
                two_members_of_a_pack_keep_their_access,
                a_count_keeps_a_guard_that_leaves_its_last_workgroups_idle,
                a_sum_in_memory_from_a_writable_input_is_split,
                a_struct_may_end_in_the_atomics_that_are_gathered,
            }
            across {
                a_producer_that_skips_elements_leaves_the_old_ones,
                a_producer_stays_if_its_input_changes_or_its_result_is_wanted,
                a_reader_may_see_vectors_or_keep_its_workgroups,
                a_halo_covers_clamped_wrapped_and_mirrored_reads,
                steps_share_a_workgroup_until_they_reach_past_it,
                a_reason_tells_what_an_index_depends_on,
                a_texel_is_rounded_as_its_format_would,
                a_tile_keeps_the_texels_that_no_step_writes,
                a_use_that_no_invocation_reaches_changes_nothing,
                a_copy_stays_where_its_two_names_could_not_be_bound_together,
                a_copy_back_in_a_loop_ends_where_it_should,
                independent_work_may_share_a_temporary,
                a_clear_goes_only_if_every_element_is_written,
                an_unguarded_last_workgroup_stays_within_its_resources,
                a_size_may_change_with_no_compiling,
                only_the_sizes_in_a_struct_are_fixed,
            }
            tuning {
                tuning_leaves_the_state_and_is_used_only_where_it_fits,
                tuning_refuses_a_recipe_that_changes_the_outputs,
                tuning_calls_no_host_task_and_uses_up_no_run,
            }
            random_programs {
                every_pass_agrees_with_the_interpreter,
                the_defaults_agree_with_the_interpreter,
            }
            random_kernels {
                random_kernels_match_the_cpu,
                large_random_kernels_match_the_cpu,
            }
            control {
                scratch_is_zeroed_per_run_not_per_iteration,
                a_long_repeat_compiles_without_unrolling,
                a_while_stops_at_its_flag_or_its_limit,
                a_while_tells_when_it_ran_out_of_iterations,
                a_while_does_not_pay_for_its_limit,
                a_while_pays_for_one_small_chunk_more,
                a_short_while_with_a_long_body_runs_on_a_host_s_device,
                a_flag_is_read_on_entry_only,
                an_indirect_launch_reads_counts_at_an_offset,
                an_indirect_count_past_the_limit_is_an_error,
                each_instance_has_its_own_resources,
            }
            derived {
                formulas_follow_what_is_set,
                loops_count_their_turns,
                each_phase_numbers_its_own_runs,
                a_launch_adds_to_its_kernels_overrides,
            }
            faults {
                a_write_waits_for_earlier_readers,
                every_partial_writer_counts,
                a_refused_cycle_leaves_the_graph_working,
                a_plan_forgets_the_last_pruning,
                memory_is_not_reused_within_a_wave,
                reused_memory_is_clean,
                an_executable_outlives_its_graph,
                a_swap_takes_effect,
                a_changed_parameter_takes_effect,
                the_cache_key_is_complete,
                uploads_keep_their_place_in_the_queue,
                an_unused_binding_may_be_bound_or_not,
                empty_work_gives_an_empty_output,
                too_many_workgroups_is_all_or_nothing,
                sizes_need_not_be_multiples_of_four,
                a_vec3_member_starts_at_16,
                an_override_sets_the_workgroup_size,
                limits_are_checked_early_and_only_for_live_nodes,
                a_foreign_handle_is_an_error,
                reads_neither_hang_nor_collide,
                timestamps_do_not_run_out,
                a_divergent_barrier_is_reported,
                a_real_shader_file_loads_and_runs,
            }
            host {
                queued_runs_pass_through_host_and_device,
                host_tasks_need_no_device_and_are_pruned,
                only_needed_ranges_travel_and_only_once,
                a_failure_skips_what_depends_on_it_once,
                a_skipped_writer_leaves_persistent_data_as_it_was,
                tasks_read_parameters_as_they_were_at_the_call,
                phases_share_a_state_across_sites,
                a_state_needs_no_device_and_outlives_its_executables,
                explicit_edges_cross_sites,
                a_profile_has_a_lane_for_each_site,
                what_cannot_be_placed_is_refused,
                random_programs_with_host_tasks,
                random_programs_on_three_sites,
            }
            info {
                it_describes_a_kernel_without_compiling,
                it_says_what_has_been_compiled,
                a_bad_name_gets_the_candidates,
                every_obstacle_is_listed_and_compile_agrees,
            }
            legalizing {
                every_number_is_where_wgsl_puts_it,
                constants_fold_to_their_values,
                a_value_outlives_the_loop_that_loaded_it,
                constants_with_no_literal_keep_their_bits,
                continuing_sees_the_body_s_values,
                a_barrier_may_follow_an_early_return,
                any_pointer_is_an_argument,
                overrides_size_arrays_and_fold,
                operators_keep_their_operands,
                no_index_reaches_other_memory,
                workgroup_memory_starts_as_zeros,
                a_kernel_may_have_many_workgroup_variables,
                halves_keep_their_bits,
                a_workgroup_of_any_shape_has_subgroups,
                texture_arguments_may_be_unsigned,
                a_long_loop_is_right_or_an_error,
                a_narrow_workgroup_s_loops_end,
                long_rows_of_branches_are_followed,
                a_large_workgroup_array_is_cleared,
            }
            meaning {
                threads_round_up_and_the_extra_ones_run,
                array_length_is_the_bound_range_s,
                persistent_data_lasts_and_scratch_does_not,
                a_broken_promise_shows_zeros,
                a_node_lives_for_a_later_run,
                a_dead_node_costs_nothing,
                only_outputs_can_be_read,
                a_swap_never_shows_pruned_work,
                data_changes_by_range,
                a_parameter_feeds_many_nodes_and_types,
                counts_change_with_no_compiling,
                a_refused_call_changes_nothing,
                a_misaligned_range_is_an_error,
                a_buffer_serves_as_a_uniform,
                large_transfers_arrive_whole,
                a_probe_shows_a_resource_just_after_a_node,
                the_checked_mode_poisons_uninitialised_scratch,
            }
            random {
                ranges_clears_and_copies,
                chains_that_fuse,
                blocks_and_subgraphs,
                textures_among_blocks,
                phases_over_one_state,
                lanes_that_batch,
                copies_that_coalesce,
                swaps_and_indices,
                swaps_over_one_state,
            }
            shaders {
                a_value_has_the_layout_of_its_type,
                a_value_s_array_never_grows_in_silence,
                an_override_must_fit_its_type_used_or_not,
                an_extension_is_needed_once_it_is_enabled,
                an_immediate_is_refused_before_it_runs,
                a_binding_that_is_only_named_is_bound,
                only_divergent_barriers_get_a_warning,
            }
            kernels {
                operations_conform,
                operations_on_f16_conform,
                operations_with_constant_operands_conform,
                integers_of_16_and_64_bits_agree,
                doubles_agree,
                atomics_agree,
                subgroups_agree,
                random_kernels_agree,
            }
            resizing {
                contents_values_and_handles_outlast_a_resize,
                a_refused_resize_changes_nothing,
                only_open_ranges_follow,
                texels_and_odd_bytes_keep_their_places,
                each_phase_of_a_state_is_recompiled,
                subgraphs_and_host_tasks_follow,
                batched_lanes_keep_their_contents,
            }
            sampling {
                reads_of_an_image_agree,
                one_texture_is_read_through_two_samplers,
                reads_of_levels_layers_and_volumes_agree,
            }
            state {
                phases_share_a_state_in_call_order,
                other_phases_queue_behind_a_while,
                a_swap_reaches_every_executable_of_a_state,
                a_state_survives_an_edit_of_its_graph,
                a_saved_state_restores_into_a_rebuilt_graph,
                restoring_is_whole_and_resuming_yields_to_new_data,
            }
            swaps {
                a_swap_copies_nothing,
                each_name_keeps_its_lifetime,
                only_like_resources_are_swapped,
            }
            textures {
                a_kernel_reads_one_mip_level_and_writes_the_next,
                arrays_and_volumes_keep_their_axes,
                samplers_filter_and_wrap,
                a_float_texture_loads_without_filtering,
                a_scratch_texture_starts_each_run_as_zeros,
                copies_hide_row_padding,
                a_conditional_clear_touches_only_its_level,
                integer_texels_are_gathered_with_a_nearest_sampler,
                a_copy_reaches_an_srgb_texture,
                texels_leave_a_buffer_s_padding_as_zeros,
            }
        }
    };
}
